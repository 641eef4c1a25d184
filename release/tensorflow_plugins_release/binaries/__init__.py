"""ELF, Mach-O and PE files as their dynamic linkers see them, from any host.

`reader` turns a file into a `Library`, and `linker` links libraries against a `Supplier`.
`installed` does that for an environment, and `shipped` for a wheel. All work in a plain install.

The readers unpack the linkers' tables in bulk and in file order, which lets them work on a stream
that is being inflated. General libraries either build an object for each of TensorFlow's half a
million symbols or want its gigabyte in memory.
"""
