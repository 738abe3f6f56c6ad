/* A header-only C++17 layer over kcache.h. Link with libkcache, as for C.
 *
 *     auto name = kcache::instance("scale", kcache::type<float>, 4);
 *     auto request = kcache::Request::file("scale.cu").name(name);
 *     auto kernel = kcache::compile(request).load().kernel(name);
 *     kernel.launch({blocks, 256}, values, count);
 *
 * Each object frees what it holds when its last copy goes, and a Kernel keeps its Module loaded. A
 * failure throws kcache::Error. get() gives an object's C handle, for the calls that only kcache.h
 * has. That header documents each call in full. */
#ifndef KCACHE_HPP
#define KCACHE_HPP

#include "kcache.h"

#include <cstdlib>
#include <cxxabi.h>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

namespace kcache
{

/* what() says what failed and what to do. */
class Error : public std::runtime_error
{
  public:
    Error(kcache_status status, const std::string &message, const std::string &log = "")
        : std::runtime_error(message), status_(status), log_(log)
    {
    }
    kcache_status status() const noexcept { return status_; }
    /* Returns the compiler's log, or "". */
    const char *log() const noexcept { return log_.what(); }

  private:
    kcache_status status_;
    std::runtime_error log_; /* Unlike a string, this can be copied without throwing. */
};

/* Stands for the type T among the arguments of instance(). */
template <class T> struct Type {
};
template <class T> inline constexpr Type<T> type{};

namespace detail
{

/* Calls a function whose last parameter receives an error, and throws that error. */
template <class Function, class... Arguments> void call(Function function, Arguments... arguments)
{
    kcache_error *error = nullptr;
    if (function(arguments..., &error) == KCACHE_OK)
        return;
    std::unique_ptr<kcache_error, void (*)(kcache_error *)> owner(error, kcache_error_free);
    throw Error(kcache_error_status(error), kcache_error_message(error), kcache_error_log(error));
}

/* T is wrapped in Type, because typeid would drop its const. */
template <class T> std::string spell(Type<T>)
{
    std::unique_ptr<char, void (*)(void *)> wrapped(
        abi::__cxa_demangle(typeid(Type<T>).name(), nullptr, nullptr, nullptr), std::free);
    if (!wrapped)
        throw std::bad_alloc();
    std::string_view name = wrapped.get();
    name.remove_prefix(name.find('<') + 1);
    return std::string(name.substr(0, name.find_last_not_of(' ', name.size() - 2) + 1));
}

inline std::string spell(std::string_view text) { return std::string(text); }

template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
std::string spell(T value)
{
    if constexpr (std::is_same_v<T, bool>)
        return value ? "true" : "false";
    else if constexpr (std::is_same_v<T, int>)
        return std::to_string(value);
    else if constexpr (std::is_enum_v<T>)
        return "(" + spell(type<T>) + ")" + std::to_string(+std::underlying_type_t<T>(value));
    else
        return "(" + spell(type<T>) + ")" + std::to_string(+value) +
               (std::is_signed_v<T> ? "" : "u");
}

/* The sizes are checked too, so a struct may stand for anything of its size, as __half does. */
template <class T> constexpr bool suits(kcache_type parameter)
{
    bool is_real = parameter == KCACHE_TYPE_FLOAT || parameter == KCACHE_TYPE_BFLOAT;
    bool is_open = parameter == KCACHE_TYPE_UNKNOWN || parameter == KCACHE_TYPE_NONE;
    if constexpr (std::is_floating_point_v<T>)
        return is_open || is_real;
    else if constexpr (std::is_pointer_v<T>)
        return is_open || parameter == KCACHE_TYPE_POINTER || parameter == KCACHE_TYPE_INTEGER;
    else if constexpr (std::is_integral_v<T>) /* A CUdeviceptr is an unsigned integer. */
        return !is_real && (parameter != KCACHE_TYPE_POINTER || std::is_unsigned_v<T>);
    else if constexpr (std::is_enum_v<T>)
        return !is_real && parameter != KCACHE_TYPE_POINTER;
    else
        return true;
}

template <class T> const T &argument(const T &value)
{
    static_assert(std::is_trivially_destructible_v<T> && !std::is_array_v<T>,
                  "a kernel takes plain values and device pointers, not containers or host arrays");
    return value;
}

inline void *argument(std::nullptr_t) { return nullptr; }

} // namespace detail

/* Spells a template instance. Each argument is a kcache::type<T>, an integer, an enumerator, a
 * bool, or text that stands as it is: instance("gemm", type<__half>, 64) gives "gemm<__half, 64>".
 */
template <class... Arguments> std::string instance(std::string name, const Arguments &...arguments)
{
    name += "<";
    ((name += (name.back() == '<' ? "" : ", ") + detail::spell(arguments)), ...);
    return name + ">";
}

/* One to three sizes, or a dim3. */
struct Dimensions {
    unsigned x = 0, y = 0, z = 0;

    Dimensions() = default;
    template <class X, class Y = int, class Z = int,
              std::enable_if_t<std::is_integral_v<X>, int> = 0>
    Dimensions(X across, Y down = 1, Z deep = 1)
        : x(checked(across)), y(checked(down)), z(checked(deep))
    {
    }
    template <class Vector, class = decltype(Vector::z)>
    Dimensions(const Vector &sizes) : Dimensions(sizes.x, sizes.y, sizes.z)
    {
    }

  private:
    template <class T> static unsigned checked(T size)
    {
        if (size < 1 ||
            static_cast<unsigned long long>(size) > std::numeric_limits<unsigned>::max())
            throw Error(KCACHE_ERROR_INVALID, "a grid, a block or a cluster cannot have the size " +
                                                  std::to_string(size));
        return static_cast<unsigned>(size);
    }
};

/* An amount of dynamic shared memory. Any integer converts to it, as in count * sizeof(float). */
class SharedBytes
{
  public:
    template <class T, std::enable_if_t<std::is_integral_v<T> || std::is_enum_v<T>, int> = 0>
    SharedBytes(T size) : size_(static_cast<unsigned>(size))
    {
        if (static_cast<unsigned long long>(size) > std::numeric_limits<unsigned>::max())
            throw Error(KCACHE_ERROR_INVALID, "shared memory cannot have the size " +
                                                  std::to_string(static_cast<long long>(size)));
    }
    operator unsigned() const noexcept { return size_; }

  private:
    unsigned size_;
};

/* The first four members are in the order of <<<grid, block, shared_bytes, stream>>>. */
struct Shape {
    Dimensions grid, block;
    SharedBytes shared_bytes = 0;
    CUstream_st *stream = nullptr;
    Dimensions cluster = {};
    uint64_t flags = 0; /* KCACHE_LAUNCH_... */
};

class Kernel
{
  public:
    /* Queues a launch, after it has checked the arguments' count, sizes and kinds. */
    template <class... Arguments>
    void launch(const Shape &shape, const Arguments &...arguments) const
    {
        launch_values(shape, detail::argument(arguments)...);
    }

    /* Returns how many blocks of this many threads one multiprocessor runs at once. */
    unsigned occupancy(unsigned threads, SharedBytes shared_bytes = 0) const
    {
        unsigned blocks = 0;
        detail::call(kcache_kernel_occupancy, get(), threads, unsigned(shared_bytes), &blocks);
        return blocks;
    }

    /* Returns the number of threads in a block that gives the highest occupancy. */
    unsigned block_size(SharedBytes shared_bytes = 0) const
    {
        unsigned threads = 0;
        detail::call(kcache_kernel_block_size, get(), unsigned(shared_bytes), &threads);
        return threads;
    }

    void set_carveout(int percent) const
    {
        detail::call(kcache_kernel_set_carveout, get(), percent);
    }
    kcache_kernel *get() const noexcept { return handle_.get(); }

  private:
    friend class Module;

    Kernel(std::shared_ptr<kcache_kernel> handle, std::string name)
        : handle_(std::move(handle)), name_(std::move(name))
    {
        while (kcache_type parameter = kcache_kernel_parameter(get(), types_.size(), nullptr)) {
            size_t size = 0;
            kcache_type element = kcache_kernel_element(get(), types_.size(), &size);
            elements_.emplace_back(element, size);
            types_.push_back(parameter);
        }
    }

    /* A pointer to characters may stand for any memory, and a 16-bit integer for a 16-bit float. */
    template <class T> void element_check([[maybe_unused]] size_t index) const
    {
        using Element = std::remove_pointer_t<T>;
        if constexpr (std::is_pointer_v<T> && std::is_arithmetic_v<Element>) {
            auto [element, size] = elements_[index];
            bool same_kind = std::is_floating_point_v<Element> == (element == KCACHE_TYPE_FLOAT);
            if (element != KCACHE_TYPE_UNKNOWN && sizeof(Element) > 1 &&
                (sizeof(Element) != size || (size > 2 && !same_kind)))
                throw Error(KCACHE_ERROR_INVALID,
                            "argument " + std::to_string(index + 1) + " of " + name_ + " is " +
                                detail::spell(type<T>) +
                                ", but that parameter points to another type of element");
        }
    }

    template <class T> void kind_check(size_t index) const
    {
        kcache_type parameter = types_[index];
        if (detail::suits<T>(parameter))
            return element_check<T>(index);
        bool is_real = parameter == KCACHE_TYPE_FLOAT || parameter == KCACHE_TYPE_BFLOAT;
        throw Error(KCACHE_ERROR_INVALID,
                    "argument " + std::to_string(index + 1) + " of " + name_ + " is " +
                        detail::spell(type<T>) + ", but that parameter takes " +
                        (is_real                            ? "a floating-point number"
                         : parameter == KCACHE_TYPE_POINTER ? "a pointer"
                         : parameter == KCACHE_TYPE_INTEGER ? "an integer or a pointer"
                                                            : "an integer"));
    }

    template <class... Values> void launch_values(const Shape &shape, const Values &...values) const
    {
        [[maybe_unused]] size_t index = 0;
        if (sizeof...(Values) == types_.size())
            (kind_check<Values>(index++), ...);
        void *addresses[] = {const_cast<Values *>(std::addressof(values))..., nullptr};
        const size_t sizes[] = {sizeof(Values)..., 0};
        kcache_launch_options options = {};
        options.size = sizeof options;
        dimensions_copy(shape.grid, options.grid);
        dimensions_copy(shape.block, options.block);
        dimensions_copy(shape.cluster, options.cluster);
        options.shared_bytes = shape.shared_bytes;
        options.stream = shape.stream;
        options.flags = shape.flags;
        detail::call(kcache_launch_checked, get(), &options, addresses, sizes, sizeof...(Values));
    }

    static void dimensions_copy(const Dimensions &from, unsigned (&to)[3])
    {
        to[0] = from.x;
        to[1] = from.y;
        to[2] = from.z;
    }

    std::shared_ptr<kcache_kernel> handle_;
    std::string name_;
    std::vector<kcache_type> types_;
    std::vector<std::pair<kcache_type, size_t>> elements_; /* What each parameter points to. */
};

/* None of a module's kernels may still be running when the last Module or Kernel of it goes. */
class Module
{
  public:
    explicit Module(kcache_module *handle) : handle_(handle, kcache_module_free) {}

    Kernel kernel(const std::string &name) const
    {
        kcache_kernel *found = nullptr;
        detail::call(kcache_module_kernel, get(), name.c_str(), &found);
        return Kernel({handle_, found}, name);
    }

    /* Returns the device address of a __device__ or __constant__ variable. */
    void *variable(const std::string &name) const
    {
        void *address = nullptr;
        detail::call(kcache_module_variable, get(), name.c_str(), &address, nullptr);
        return address;
    }

    kcache_module *get() const noexcept { return handle_.get(); }

  private:
    std::shared_ptr<kcache_module> handle_;
};

/* An amount is empty if the code does not say. kcache_resource describes each. */
struct Resources {
    std::optional<int64_t> registers, stack_bytes, spills, shared_bytes;
};

class Artifact
{
  public:
    /* Takes over an artifact from any call of kcache.h, such as kcache_link. */
    explicit Artifact(kcache_artifact *handle) : handle_(handle, kcache_artifact_free) {}

    Module load() const
    {
        kcache_module *loaded = nullptr;
        detail::call(kcache_module_load, get(), &loaded);
        return Module(loaded);
    }

    Resources resources(const std::string &kernel) const
    {
        auto amount_of = [&](kcache_resource resource) {
            int64_t amount = 0;
            detail::call(kcache_artifact_resource, get(), kernel.c_str(), resource, &amount);
            return amount < 0 ? std::optional<int64_t>() : amount;
        };
        return {amount_of(KCACHE_RESOURCE_REGISTERS), amount_of(KCACHE_RESOURCE_STACK_BYTES),
                amount_of(KCACHE_RESOURCE_SPILLS), amount_of(KCACHE_RESOURCE_SHARED_BYTES)};
    }

    std::string log() const { return kcache_artifact_log(get()); }
    kcache_outcome outcome() const { return kcache_artifact_outcome(get()); }
    kcache_artifact *get() const noexcept { return handle_.get(); }

  private:
    std::shared_ptr<kcache_artifact> handle_;
};

/* A kcache_request that owns its strings. Each setter returns the request, so that calls chain. */
class Request
{
  public:
    static Request file(std::string path)
    {
        Request request;
        request.path_ = std::move(path);
        return request;
    }

    /* `path` only names the source, and says where its quoted includes are. */
    static Request source(std::string text, std::string path = "")
    {
        Request request = file(std::move(path));
        request.source_ = std::move(text);
        return request;
    }

    Request &arch(std::string name)
    {
        arch_ = std::move(name);
        return *this;
    }
    Request &option(std::string text)
    {
        options_.push_back(std::move(text));
        return *this;
    }
    /* Adds a name expression, which instantiates a template. */
    Request &name(std::string expression)
    {
        names_.push_back(std::move(expression));
        return *this;
    }
    Request &header(std::string name, std::string text)
    {
        headers_.emplace_back(std::move(name), std::move(text));
        return *this;
    }
    Request &label(std::string text)
    {
        label_ = std::move(text);
        return *this;
    }
    /* Takes KCACHE_RAW, KCACHE_CACHED_ONLY and KCACHE_USE_NVCC. */
    Request &flags(uint64_t bits)
    {
        flags_ = bits;
        return *this;
    }

  private:
    friend class Client;
    Request() = default;

    /* The arrays that a kcache_request points to. */
    struct Arrays {
        std::vector<const char *> options, names;
        std::vector<kcache_header> headers;
    };

    kcache_request borrow(Arrays &arrays) const
    {
        for (const std::string &text : options_)
            arrays.options.push_back(text.c_str());
        for (const std::string &text : names_)
            arrays.names.push_back(text.c_str());
        for (const auto &each : headers_)
            arrays.headers.push_back({each.first.c_str(), each.second.c_str()});
        kcache_request request = {};
        request.size = sizeof request;
        request.path = path_.c_str();
        request.source = source_ ? source_->c_str() : nullptr;
        request.source_size = source_ ? source_->size() : 0;
        request.arch = arch_.c_str();
        request.options = arrays.options.data();
        request.option_count = arrays.options.size();
        request.names = arrays.names.data();
        request.name_count = arrays.names.size();
        request.headers = arrays.headers.data();
        request.header_count = arrays.headers.size();
        request.flags = flags_;
        request.label = label_ ? label_->c_str() : nullptr;
        return request;
    }

    std::string path_, arch_;
    std::optional<std::string> source_, label_;
    std::vector<std::string> options_, names_;
    std::vector<std::pair<std::string, std::string>> headers_;
    uint64_t flags_ = 0;
};

class Client
{
  public:
    /* Stands for the default client, which the whole process shares. */
    Client() = default;

    /* Sets the options' size itself. */
    explicit Client(kcache_client_options options)
    {
        kcache_client *made = nullptr;
        options.size = sizeof options;
        detail::call(kcache_client_new, &options, &made);
        handle_.reset(made, kcache_client_free);
    }

    Artifact compile(const Request &request) const
    {
        Request::Arrays arrays;
        kcache_request borrowed = request.borrow(arrays);
        kcache_artifact *artifact = nullptr;
        detail::call(kcache_compile, get(), &borrowed, &artifact);
        return Artifact(artifact);
    }

    /* Starts to compile the requests in parallel, and returns at once. */
    void prefetch(const std::vector<Request> &requests) const
    {
        std::vector<Request::Arrays> arrays(requests.size());
        std::vector<kcache_request> borrowed;
        for (const Request &request : requests)
            borrowed.push_back(request.borrow(arrays[borrowed.size()]));
        detail::call(kcache_prefetch, get(), borrowed.data(), borrowed.size());
    }

    Artifact fetch(const std::string &label, const std::string &arch = "") const
    {
        kcache_artifact *artifact = nullptr;
        detail::call(kcache_fetch, get(), label.c_str(), arch.c_str(), &artifact);
        return Artifact(artifact);
    }

    kcache_client *get() const noexcept { return handle_.get(); }

  private:
    std::shared_ptr<kcache_client> handle_;
};

/* These use the default client. */
inline Artifact compile(const Request &request) { return Client().compile(request); }
inline void prefetch(const std::vector<Request> &requests) { Client().prefetch(requests); }
inline Artifact fetch(const std::string &label, const std::string &arch = "")
{
    return Client().fetch(label, arch);
}

} // namespace kcache

#endif
