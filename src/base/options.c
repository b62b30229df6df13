#include "base/options.h"

#include <math.h>

hm_options hm_default_options(void)
{
    return (hm_options){.hidden = 256,
                        .epochs = 10,
                        .batch = 100,
                        .k = 1,
                        .method = HM_METHOD_PCD,
                        .schedule = HM_SCHEDULE_LINEAR,
                        .rate = 0.02,
                        .momentum = 0.9,
                        .decay = 1e-4,
                        .centering = true,
                        .scale = NAN,
                        .threshold = NAN,
                        .device = {HM_DEVICE_AUTO, -1}};
}
