#pragma once
#include "/<kcache>/stdint.h"
#include "/<kcache>/stdlib.h"
