# Calls libkcache from Julia with ccall. The example caches PTX under a versioned label, and
# imports a kernel from a library that nvcc built.
#
# Usage: julia kcache.jl square.ptx example.so [ARCH]
# KCACHE_LIBRARY names the library if the loader cannot find it. With CUDA.jl installed, and no
# ARCH, the kernels are also run.

const lib = get(ENV, "KCACHE_LIBRARY", "libkcache.so.1")
const Handle = Ptr{Cvoid}
const NOT_CACHED = 3

# This struct mirrors kcache_request in kcache.h.
Base.@kwdef struct Request
    size::Csize_t = sizeof(Request)
    path::Ptr{UInt8} = C_NULL
    source::Ptr{UInt8} = C_NULL
    arch::Ptr{UInt8} = C_NULL
    options::Handle = C_NULL
    option_count::Csize_t = 0
    names::Handle = C_NULL
    name_count::Csize_t = 0
    headers::Handle = C_NULL
    header_count::Csize_t = 0
    flags::UInt64 = 0
    timeout_ms::UInt64 = 0
    source_size::Csize_t = 0
    label::Ptr{UInt8} = C_NULL
end

struct KcacheError <: Exception
    status::Int
    message::String
end

"Runs `call(artifact, error)`, and returns the artifact or throws the error."
function artifact_of(call)
    artifact, err = Ref{Handle}(), Ref{Handle}()
    status = call(artifact, err)
    status == 0 && return artifact[]
    message = unsafe_string(ccall((:kcache_error_message, lib), Cstring, (Handle,), err[]))
    ccall((:kcache_error_free, lib), Cvoid, (Handle,), err[])
    throw(KcacheError(status, message))
end

fetch_label(label, arch) = artifact_of() do artifact, err
    ccall((:kcache_fetch, lib), Cint, (Handle, Cstring, Cstring, Ref{Handle}, Ref{Handle}),
          C_NULL, label, arch, artifact, err)
end

assemble(ptx, label, arch) = artifact_of() do artifact, err
    GC.@preserve ptx label arch begin
        request = Request(source = pointer(ptx), arch = pointer(arch), label = pointer(label))
        ccall((:kcache_compile, lib), Cint, (Handle, Ref{Request}, Ref{Handle}, Ref{Handle}),
              C_NULL, request, artifact, err)
    end
end

import_file(path, arch) = artifact_of() do artifact, err
    GC.@preserve path arch begin
        request = Request(path = pointer(path), arch = pointer(arch))
        ccall((:kcache_import, lib), Cint, (Handle, Ref{Request}, Ref{Handle}, Ref{Handle}),
              C_NULL, request, artifact, err)
    end
end

release(artifact) = ccall((:kcache_artifact_free, lib), Cvoid, (Handle,), artifact)

"Returns what CuModule and CuFunction need for a kernel: its module's code and mangled name."
function code_of(whole, kernel)
    artifact = artifact_of() do selected, err
        ccall((:kcache_artifact_select, lib), Cint, (Handle, Cstring, Ref{Handle}, Ref{Handle}),
              whole, kernel, selected, err)
    end
    size = Ref{Csize_t}()
    data = ccall((:kcache_artifact_cubin, lib), Ptr{UInt8}, (Handle, Ref{Csize_t}), artifact, size)
    if data == C_NULL # A library built for an older GPU has only PTX for this one.
        data = ccall((:kcache_artifact_ptx, lib), Ptr{UInt8}, (Handle, Ref{Csize_t}), artifact, size)
        size[] += 1 # Include the terminating NUL.
    end
    code = copy(unsafe_wrap(Array, data, size[]))
    name = unsafe_string(ccall((:kcache_artifact_lowered_name, lib), Cstring, (Handle, Cstring),
                               artifact, kernel))
    foreach(release, (artifact, whole))
    return code, name
end

"Generating PTX is the slow part, so `generate` runs only if the label is not cached."
function cached_ptx(generate, label, arch)
    try
        return fetch_label(label, arch)
    catch err
        err isa KcacheError && err.status == NOT_CACHED || rethrow()
        return assemble(generate(), label, arch)
    end
end

arch = get(ARGS, 3, "native")
square = code_of(cached_ptx("square-v1", arch) do
    println("generating the PTX")
    read(ARGS[1], String)
end, "square")
example = code_of(import_file(ARGS[2], arch), "example_kernel")
for (code, name) in (square, example)
    println(name, ": ", code[1] == 0x7f ? "a cubin" : "PTX", " of ", length(code), " bytes")
end

if length(ARGS) < 3 && Base.find_package("CUDA") !== nothing
    using CUDA
    for ((code, name), threads) in ((square, 4), (example, 1))
        values = CuArray(Int32[1, 2, 3, 0])
        cudacall(CuFunction(CuModule(code), name), Tuple{CuPtr{Int32}}, values; threads)
        println(name, ": ", Array(values))
    end
end
