/* The bodies of all kernels in core/runtime/kernel_list.h, for a back end to instantiate. They are
 * compiled for TPCD_LANES lanes, 1 unless the build says otherwise. */
#ifndef TPCD_CORE_PIPELINE_KERNELS_H
#define TPCD_CORE_PIPELINE_KERNELS_H

#include "core/pipeline/map_inversion.h"
#include "core/pipeline/stitch_kernels.h"
#include "core/runtime/kernel_list.h"
#include "core/runtime/utility_kernels.h"
#include "core/stages/attachment/legs.h"
#include "core/stages/attachment/settle.h"
#include "core/stages/bundles/lists.h"
#include "core/stages/clusters/tiles.h"
#include "core/stages/collisions/drift_offset.h"
#include "core/stages/collisions/publish.h"
#include "core/stages/collisions/refit.h"
#include "core/stages/collisions/trigger.h"
#include "core/stages/conditions/follow.h"
#include "core/stages/conditions/scale.h"
#include "core/stages/fit/constraint.h"
#include "core/stages/fit/lists.h"
#include "core/stages/fit/map_errors.h"
#include "core/stages/fit/pileup.h"
#include "core/stages/fit/publish.h"
#include "core/stages/fit/repeats.h"
#include "core/stages/kinks/border.h"
#include "core/stages/kinks/publish.h"
#include "core/stages/loopers/chains.h"
#include "core/stages/loopers/link.h"
#include "core/stages/merger/crossings.h"
#include "core/stages/packing/encode.h"
#include "core/stages/pages/dense.h"
#include "core/stages/tracker/extrapolate.h"
#include "core/stages/tracker/index.h"
#include "core/stages/tracker/select.h"
#include "core/stages/tracker/sweeps.h"
#include "core/stages/v0s/publish.h"

#endif
