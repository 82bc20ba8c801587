/* The bodies of all kernels in core/kernel_list.h, for a back end to instantiate. They are
 * compiled for TPCD_LANES lanes, 1 unless the build says otherwise. */
#ifndef TPCD_CORE_KERNELS_H
#define TPCD_CORE_KERNELS_H

#include "core/attachment/claims.h"
#include "core/attachment/settle.h"
#include "core/clusters/tiles.h"
#include "core/collisions/offset.h"
#include "core/collisions/publish.h"
#include "core/collisions/refit.h"
#include "core/extrapolation/extrapolate.h"
#include "core/fit/lists.h"
#include "core/fit/publish.h"
#include "core/fit/repeats.h"
#include "core/kernel_list.h"
#include "core/loopers/chains.h"
#include "core/loopers/link.h"
#include "core/merger/join.h"
#include "core/pages/kernels.h"
#include "core/pipeline/chores.h"
#include "core/tracker/index.h"
#include "core/tracker/select.h"

#endif
