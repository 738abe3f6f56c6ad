// The part of the launch benchmark that goes through kcache.hpp.
#include <kcache.hpp>

extern "C" void cpp_launches_run(const char *source, int count)
{
    static const kcache::Kernel kernel =
        kcache::compile(kcache::Request::source(source)).load().kernel("nothing");
    for (int i = 0; i < count; i++)
        kernel.launch({1, 1}, 0);
}
