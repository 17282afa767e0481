#pragma once

#include "device/cuda.h"
#include "engine/report.h"
#include "uop/error.h"
