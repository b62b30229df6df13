#include "backend/backend.h"
#include "base/error.h"

hm_status hm_backend_open(const hm_options *options, hm_job job, hm_backend **backend)
{
    (void)job;
    *backend = NULL;
    if (options->device.kind > HM_DEVICE_REFERENCE)
        return HM_FAIL(HM_ERROR_DEVICE, "this build has no OpenCL back end");
    return hm_reference_open(backend);
}
