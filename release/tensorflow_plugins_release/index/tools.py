from ..index_old.tools import default_index as default_index  # MOVED: no longer needed
