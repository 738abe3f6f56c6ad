#pragma once

/* nvcc_macros.h has the byte order, because nvcc gives it to every file. */
