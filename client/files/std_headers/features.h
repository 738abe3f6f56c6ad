#pragma once

/* CUDA 12.0's libcu++ includes this on Linux, to ask whether the C library is glibc. It is not. */
