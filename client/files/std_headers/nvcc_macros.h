/* The macros that describe the machine under nvcc, and that NVRTC lacks. Every rewritten source gets
 * them. Macros that name a compiler, such as __GNUC__ and __NVCC__, are left out on purpose. The build
 * fills in the processor's name. The options are applied before this file is read, so the rewrite turns
 * -UNAME into -DKCACHE_UNAME too. */
#if !defined __ORDER_LITTLE_ENDIAN__ && !defined KCACHE_U__ORDER_LITTLE_ENDIAN__
#define __ORDER_LITTLE_ENDIAN__ 1234
#endif
#if !defined __ORDER_BIG_ENDIAN__ && !defined KCACHE_U__ORDER_BIG_ENDIAN__
#define __ORDER_BIG_ENDIAN__ 4321
#endif
#if !defined __ORDER_PDP_ENDIAN__ && !defined KCACHE_U__ORDER_PDP_ENDIAN__
#define __ORDER_PDP_ENDIAN__ 3412
#endif
#if !defined __BYTE_ORDER__ && !defined KCACHE_U__BYTE_ORDER__
#define __BYTE_ORDER__ 1234
#endif
#if !defined __FLOAT_WORD_ORDER__ && !defined KCACHE_U__FLOAT_WORD_ORDER__
#define __FLOAT_WORD_ORDER__ 1234
#endif
#if !defined __LITTLE_ENDIAN && !defined KCACHE_U__LITTLE_ENDIAN
#define __LITTLE_ENDIAN 1234
#endif
#if !defined __BIG_ENDIAN && !defined KCACHE_U__BIG_ENDIAN
#define __BIG_ENDIAN 4321
#endif
#if !defined __PDP_ENDIAN && !defined KCACHE_U__PDP_ENDIAN
#define __PDP_ENDIAN 3412
#endif
#if !defined __BYTE_ORDER && !defined KCACHE_U__BYTE_ORDER
#define __BYTE_ORDER 1234
#endif
#if !defined LITTLE_ENDIAN && !defined KCACHE_ULITTLE_ENDIAN
#define LITTLE_ENDIAN 1234
#endif
#if !defined BIG_ENDIAN && !defined KCACHE_UBIG_ENDIAN
#define BIG_ENDIAN 4321
#endif
#if !defined PDP_ENDIAN && !defined KCACHE_UPDP_ENDIAN
#define PDP_ENDIAN 3412
#endif
#if !defined BYTE_ORDER && !defined KCACHE_UBYTE_ORDER
#define BYTE_ORDER 1234
#endif
#if !defined __linux__ && !defined KCACHE_U__linux__
#define __linux__ 1
#endif
#if !defined __linux && !defined KCACHE_U__linux
#define __linux 1
#endif
#if !defined __gnu_linux__ && !defined KCACHE_U__gnu_linux__
#define __gnu_linux__ 1
#endif
#if !defined __unix__ && !defined KCACHE_U__unix__
#define __unix__ 1
#endif
#if !defined __unix && !defined KCACHE_U__unix
#define __unix 1
#endif
#if !defined __ELF__ && !defined KCACHE_U__ELF__
#define __ELF__ 1
#endif
#if !defined _LP64 && !defined KCACHE_U_LP64
#define _LP64 1
#endif
#if !defined __@PROCESSOR@__ && !defined KCACHE_U__@PROCESSOR@__
#define __@PROCESSOR@__ 1
#endif
#if !defined CUDA_DOUBLE_MATH_FUNCTIONS && !defined KCACHE_UCUDA_DOUBLE_MATH_FUNCTIONS
#define CUDA_DOUBLE_MATH_FUNCTIONS 1
#endif
#if !defined __WORDSIZE && !defined KCACHE_U__WORDSIZE
#define __WORDSIZE 64
#endif
#if !defined __CHAR_BIT__ && !defined KCACHE_U__CHAR_BIT__
#define __CHAR_BIT__ 8
#endif
#if !defined __BIGGEST_ALIGNMENT__ && !defined KCACHE_U__BIGGEST_ALIGNMENT__
#define __BIGGEST_ALIGNMENT__ 16
#endif
#if !defined __SIZEOF_SHORT__ && !defined KCACHE_U__SIZEOF_SHORT__
#define __SIZEOF_SHORT__ 2
#endif
#if !defined __SIZEOF_INT__ && !defined KCACHE_U__SIZEOF_INT__
#define __SIZEOF_INT__ 4
#endif
#if !defined __SIZEOF_LONG__ && !defined KCACHE_U__SIZEOF_LONG__
#define __SIZEOF_LONG__ 8
#endif
#if !defined __SIZEOF_LONG_LONG__ && !defined KCACHE_U__SIZEOF_LONG_LONG__
#define __SIZEOF_LONG_LONG__ 8
#endif
#if !defined __SIZEOF_INT128__ && !defined KCACHE_U__SIZEOF_INT128__
#define __SIZEOF_INT128__ 16
#endif
#if !defined __SIZEOF_POINTER__ && !defined KCACHE_U__SIZEOF_POINTER__
#define __SIZEOF_POINTER__ 8
#endif
#if !defined __SIZEOF_SIZE_T__ && !defined KCACHE_U__SIZEOF_SIZE_T__
#define __SIZEOF_SIZE_T__ 8
#endif
#if !defined __SIZEOF_PTRDIFF_T__ && !defined KCACHE_U__SIZEOF_PTRDIFF_T__
#define __SIZEOF_PTRDIFF_T__ 8
#endif
#if !defined __SIZEOF_WCHAR_T__ && !defined KCACHE_U__SIZEOF_WCHAR_T__
#define __SIZEOF_WCHAR_T__ 4
#endif
#if !defined __SIZEOF_FLOAT__ && !defined KCACHE_U__SIZEOF_FLOAT__
#define __SIZEOF_FLOAT__ 4
#endif
#if !defined __SIZEOF_DOUBLE__ && !defined KCACHE_U__SIZEOF_DOUBLE__
#define __SIZEOF_DOUBLE__ 8
#endif
#if !defined __SCHAR_MAX__ && !defined KCACHE_U__SCHAR_MAX__
#define __SCHAR_MAX__ 0x7f
#endif
#if !defined __SHRT_MAX__ && !defined KCACHE_U__SHRT_MAX__
#define __SHRT_MAX__ 0x7fff
#endif
#if !defined __INT_MAX__ && !defined KCACHE_U__INT_MAX__
#define __INT_MAX__ 0x7fffffff
#endif
#if !defined __LONG_MAX__ && !defined KCACHE_U__LONG_MAX__
#define __LONG_MAX__ 0x7fffffffffffffffL
#endif
#if !defined __LONG_LONG_MAX__ && !defined KCACHE_U__LONG_LONG_MAX__
#define __LONG_LONG_MAX__ 0x7fffffffffffffffLL
#endif
#if !defined __PTRDIFF_MAX__ && !defined KCACHE_U__PTRDIFF_MAX__
#define __PTRDIFF_MAX__ 0x7fffffffffffffffL
#endif
#if !defined __SIZE_MAX__ && !defined KCACHE_U__SIZE_MAX__
#define __SIZE_MAX__ 0xffffffffffffffffUL
#endif
#if !defined __INTPTR_MAX__ && !defined KCACHE_U__INTPTR_MAX__
#define __INTPTR_MAX__ 0x7fffffffffffffffL
#endif
#if !defined __UINTPTR_MAX__ && !defined KCACHE_U__UINTPTR_MAX__
#define __UINTPTR_MAX__ 0xffffffffffffffffUL
#endif
#if !defined __INTMAX_MAX__ && !defined KCACHE_U__INTMAX_MAX__
#define __INTMAX_MAX__ 0x7fffffffffffffffL
#endif
#if !defined __UINTMAX_MAX__ && !defined KCACHE_U__UINTMAX_MAX__
#define __UINTMAX_MAX__ 0xffffffffffffffffUL
#endif
#if !defined __INT8_MAX__ && !defined KCACHE_U__INT8_MAX__
#define __INT8_MAX__ 0x7f
#endif
#if !defined __INT16_MAX__ && !defined KCACHE_U__INT16_MAX__
#define __INT16_MAX__ 0x7fff
#endif
#if !defined __INT32_MAX__ && !defined KCACHE_U__INT32_MAX__
#define __INT32_MAX__ 0x7fffffff
#endif
#if !defined __INT64_MAX__ && !defined KCACHE_U__INT64_MAX__
#define __INT64_MAX__ 0x7fffffffffffffffL
#endif
#if !defined __UINT8_MAX__ && !defined KCACHE_U__UINT8_MAX__
#define __UINT8_MAX__ 0xff
#endif
#if !defined __UINT16_MAX__ && !defined KCACHE_U__UINT16_MAX__
#define __UINT16_MAX__ 0xffff
#endif
#if !defined __UINT32_MAX__ && !defined KCACHE_U__UINT32_MAX__
#define __UINT32_MAX__ 0xffffffffU
#endif
#if !defined __UINT64_MAX__ && !defined KCACHE_U__UINT64_MAX__
#define __UINT64_MAX__ 0xffffffffffffffffUL
#endif
#if !defined __SCHAR_WIDTH__ && !defined KCACHE_U__SCHAR_WIDTH__
#define __SCHAR_WIDTH__ 8
#endif
#if !defined __SHRT_WIDTH__ && !defined KCACHE_U__SHRT_WIDTH__
#define __SHRT_WIDTH__ 16
#endif
#if !defined __INT_WIDTH__ && !defined KCACHE_U__INT_WIDTH__
#define __INT_WIDTH__ 32
#endif
#if !defined __LONG_WIDTH__ && !defined KCACHE_U__LONG_WIDTH__
#define __LONG_WIDTH__ 64
#endif
#if !defined __LONG_LONG_WIDTH__ && !defined KCACHE_U__LONG_LONG_WIDTH__
#define __LONG_LONG_WIDTH__ 64
#endif
#if !defined __PTRDIFF_WIDTH__ && !defined KCACHE_U__PTRDIFF_WIDTH__
#define __PTRDIFF_WIDTH__ 64
#endif
#if !defined __SIZE_WIDTH__ && !defined KCACHE_U__SIZE_WIDTH__
#define __SIZE_WIDTH__ 64
#endif
#if !defined __INTPTR_WIDTH__ && !defined KCACHE_U__INTPTR_WIDTH__
#define __INTPTR_WIDTH__ 64
#endif
#if !defined __INTMAX_WIDTH__ && !defined KCACHE_U__INTMAX_WIDTH__
#define __INTMAX_WIDTH__ 64
#endif
#if !defined __SIZE_TYPE__ && !defined KCACHE_U__SIZE_TYPE__
#define __SIZE_TYPE__ long unsigned int
#endif
#if !defined __PTRDIFF_TYPE__ && !defined KCACHE_U__PTRDIFF_TYPE__
#define __PTRDIFF_TYPE__ long int
#endif
#if !defined __FLT_RADIX__ && !defined KCACHE_U__FLT_RADIX__
#define __FLT_RADIX__ 2
#endif
#if !defined __FLT_MANT_DIG__ && !defined KCACHE_U__FLT_MANT_DIG__
#define __FLT_MANT_DIG__ 24
#endif
#if !defined __FLT_DIG__ && !defined KCACHE_U__FLT_DIG__
#define __FLT_DIG__ 6
#endif
#if !defined __FLT_MAX__ && !defined KCACHE_U__FLT_MAX__
#define __FLT_MAX__ 3.40282347e+38F
#endif
#if !defined __FLT_MIN__ && !defined KCACHE_U__FLT_MIN__
#define __FLT_MIN__ 1.17549435e-38F
#endif
#if !defined __FLT_EPSILON__ && !defined KCACHE_U__FLT_EPSILON__
#define __FLT_EPSILON__ 1.19209290e-7F
#endif
#if !defined __DBL_MANT_DIG__ && !defined KCACHE_U__DBL_MANT_DIG__
#define __DBL_MANT_DIG__ 53
#endif
#if !defined __DBL_DIG__ && !defined KCACHE_U__DBL_DIG__
#define __DBL_DIG__ 15
#endif
#if !defined __DBL_MAX__ && !defined KCACHE_U__DBL_MAX__
#define __DBL_MAX__ 1.7976931348623157e+308
#endif
#if !defined __DBL_MIN__ && !defined KCACHE_U__DBL_MIN__
#define __DBL_MIN__ 2.2250738585072014e-308
#endif
#if !defined __DBL_EPSILON__ && !defined KCACHE_U__DBL_EPSILON__
#define __DBL_EPSILON__ 2.2204460492503131e-16
#endif
