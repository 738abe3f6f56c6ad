/* assert is built into NVRTC, which heeds NDEBUG only among the options. Like the standard header,
 * this one may be included again with NDEBUG changed. */
#if defined(NDEBUG) && !defined(__KCACHE_ASSERT_OFF)
#define __KCACHE_ASSERT_OFF
#pragma push_macro("assert")
#undef assert
#define assert(...) ((void)0)
#elif !defined(NDEBUG) && defined(__KCACHE_ASSERT_OFF)
#undef __KCACHE_ASSERT_OFF
#pragma pop_macro("assert")
#endif
