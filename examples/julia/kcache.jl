# Calls libkcache from Julia with ccall. The example caches both generating PTX and assembling it,
# and imports a kernel from a library that nvcc built.
#
# Usage: julia kcache.jl square.ptx example.so [ARCH]
# KCACHE_LIBRARY names the library if the loader cannot find it. With CUDA.jl installed, and no
# ARCH, the kernels are also run.

const lib = get(ENV, "KCACHE_LIBRARY", "libkcache.so.1")
const Handle = Ptr{Cvoid}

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
end

# This struct mirrors kcache_job in kcache.h.
Base.@kwdef struct Job
    size::Csize_t = sizeof(Job)
    tool::Ptr{UInt8}
    version::Ptr{UInt8}
    name::Ptr{UInt8}
    arch::Ptr{UInt8} = C_NULL
    options::Handle = C_NULL
    option_count::Csize_t = 0
    input::Ptr{UInt8}
    input_size::Csize_t
    make::Handle
    context::Handle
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

assemble(ptx, arch) = artifact_of() do artifact, err
    GC.@preserve ptx arch begin
        request = Request(source = pointer(ptx), arch = pointer(arch))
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

mutable struct Generator
    generate::Function
    exception::Any
end

"libkcache calls this on a miss. An exception must not pass through C, so it is kept for later."
function ptx_make(outputs::Handle, context::Handle)::Cint
    generator = unsafe_pointer_to_objref(context)::Generator
    try
        ptx = generator.generate()::String
        ccall((:kcache_outputs_add, lib), Cvoid, (Handle, Cstring, Ptr{UInt8}, Csize_t),
              outputs, "ptx", ptx, sizeof(ptx))
        return 0
    catch exception
        generator.exception = exception
        return 1
    end
end

"""
Generating PTX is the slow part, so `generate` runs only on a miss. `input` must hold all that
decides the PTX. For a real compiler, that is the kernel's typed IR and the target.
"""
function cached_ptx(generate, name, input)
    generator, tool, version = Generator(generate, nothing), "julia", string(VERSION)
    result = artifact_of() do artifact, err
        status = GC.@preserve generator tool version name input begin
            job = Job(tool = pointer(tool), version = pointer(version), name = pointer(name),
                      input = pointer(input), input_size = sizeof(input),
                      make = @cfunction(ptx_make, Cint, (Handle, Handle)),
                      context = pointer_from_objref(generator))
            ccall((:kcache_memoize, lib), Cint, (Handle, Ref{Job}, Ref{Handle}, Ref{Handle}),
                  C_NULL, job, artifact, err)
        end
        generator.exception === nothing && return status
        ccall((:kcache_error_free, lib), Cvoid, (Handle,), err[])
        throw(generator.exception)
    end
    ptx = unsafe_string(ccall((:kcache_artifact_output, lib), Cstring, (Handle, Cstring, Handle),
                              result, "ptx", C_NULL))
    release(result)
    return ptx
end

# The text of square.ptx stands in for a compiler's IR, and "generating" only copies it.
arch, ir = get(ARGS, 3, "native"), read(ARGS[1], String)
ptx = cached_ptx("square", ir) do
    println("generating the PTX")
    ir
end
square = code_of(assemble(ptx, arch), "square")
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
