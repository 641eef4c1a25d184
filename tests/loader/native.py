"""Small libraries, each with one habit, good or bad."""

from tests.support.templates import compile_library

_PRELUDE = """
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Appends "WORD PID" to the file that $WITNESS names. */
static void witness(const char* word) {
  FILE* file = getenv("WITNESS") ? fopen(getenv("WITNESS"), "a") : NULL;
  if (file) fprintf(file, "%s %d\\n", word, (int)getpid()), fclose(file);
}

int calls;
static void unlock(void) { unlink(getenv("LOCK")); }
"""
TAKE_LOCK = 'if (open(getenv("LOCK"), O_CREAT | O_EXCL, 0600) < 0) abort(); atexit(unlock);'
"""Statements that hold the file which $LOCK names until the process exits."""


def plain(source, name="libplugin.so", flags=()):
    return compile_library(_PRELUDE + source, name=name, flags=flags, language="c")


def on_init(statements, name="libplugin.so"):
    return plain(f"void TF_InitKernel(void) {{ {statements} }}", name)


def on_open(statements):
    return plain(f"__attribute__((constructor)) static void run(void) {{ {statements} }}")


def witnessed(word):
    """A good library that tells each process it is initialised in."""
    return on_init(f'witness("{word}");', f"lib{word}.so")


def witnesses(file, word):
    """The process of each initialisation."""
    lines = file.read_text().splitlines() if file.exists() else []
    return [int(line.split()[1]) for line in lines if line.split()[0] == word]


def device(tensorflow, kind, platform=None, *, init="", count="*count = 1;"):
    """A device that can be listed, though not used."""
    source = f"""
    #include "tensorflow/c/experimental/stream_executor/stream_executor.h"
    void SE_InitPlugin(SE_PlatformRegistrationParams* params, TF_Status* status) {{
      constexpr auto nothing = [](auto...) {{}};
      params->platform->type = "{kind}";
      params->platform->name = "{platform or kind + "_PLATFORM"}";
      SP_PlatformFns& f = *params->platform_fns;
      f.get_device_count = [](auto, int* count, TF_Status* status) {{ {count} }};
      f.create_device = nothing, f.destroy_device = nothing;
      f.create_device_fns = nothing, f.destroy_device_fns = nothing;
      f.create_stream_executor = [](auto, SE_CreateStreamExecutorParams* params, auto) {{
        SP_StreamExecutor* executor = params->stream_executor;
        void** end = (void**)&executor->host_callback;
        for (void** slot = (void**)&executor->allocate; slot <= end; ++slot) *slot = (void*)abort;
      }};
      f.destroy_stream_executor = nothing;
      f.create_timer_fns = nothing, f.destroy_timer_fns = nothing;
      params->destroy_platform = nothing, params->destroy_platform_fns = nothing;
      {init}
    }}
    """
    return compile_library(_PRELUDE + source, tensorflow)


_OPS = """
#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static void define(const char* name) {
  TF_OpDefinitionBuilder* op = TF_NewOpDefinitionBuilder(name);
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_RegisterOpDefinition(op, TF_NewStatus());
}

// Passes its input on.
static void implement(const char* name) {
  auto compute = [](void*, TF_OpKernelContext* context) {
    TF_Tensor* x;
    TF_Status* status = TF_NewStatus();
    TF_GetInput(context, 0, &x, status);
    TF_SetOutput(context, 0, x, status);
  };
  TF_KernelBuilder* kernel = TF_NewKernelBuilder(name, "CPU", nullptr, compute, nullptr);
  TF_RegisterKernelBuilder(name, kernel, TF_NewStatus());
}
"""


def ops(tensorflow, statements, *, constructor):
    """`statements` may call `define("Name")` and `implement("Name")`."""
    head = (
        "__attribute__((constructor)) static void run()" if constructor else "void TF_InitKernel()"
    )
    return compile_library(f"{_OPS}{head} {{ {statements} }}", tensorflow)


def needing(library, *flags):
    source = "void driver(void); void TF_InitKernel(void) { driver(); }"
    return plain(source, flags=[f"-L{library.parent}", f"-l:{library.name}", *flags])
