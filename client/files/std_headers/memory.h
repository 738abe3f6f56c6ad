#pragma once
#include "/<kcache>/string.h"
