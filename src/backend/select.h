/* Which devices and kernel families there are to choose from. */
#ifndef HM_BACKEND_SELECT_H
#define HM_BACKEND_SELECT_H

#include "backend/cpu/cpu.h"
#include "backend/opencl/devices.h"

/* Refuses a kernel family for a device that has none to choose from. */
hm_status hm_check_kernel_choice(const hm_options *options);

/* Of the cpu device. */
uint32_t hm_thread_count(const hm_options *options);

/* The index of the best device. The ranks on a machine take its GPUs in turn, by their `place`. */
size_t hm_best_device(const hm_cl_device *devices, size_t count, uint32_t place);

/* Finds the OpenCL device that `choice` names: for "auto", a GPU if there is one, else any. */
hm_status hm_find_opencl_device(hm_device_choice choice, hm_cl_device *device);

hm_status hm_need_tensor_cores(const hm_cl_device *device);

/* Runs a small Gibbs sweep on `backend` and on the reference, and compares. */
hm_status hm_self_test(hm_backend *backend);

#endif
