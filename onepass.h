#pragma once

#include "engine/report.h"
#include "uop/error.h"
