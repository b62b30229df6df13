/* Every back end and kernel family that this machine has, for Check's loop tests. */
#ifndef HM_TESTS_DEVICES_H
#define HM_TESTS_DEVICES_H

#include "backend/backend.h"

enum { REFERENCE = 0 }; /* the first device */

/* In CI it includes OpenCL even where that is missing, so that the tests fail. */
int device_count(void);

/* Likewise always true in CI. */
bool has_opencl(void);
bool is_opencl_on_a_cpu(int device);

/* The default options, on that device and kernel. */
hm_options device_options(int device);

/* hm_backend_close must follow. */
hm_backend *open_device(int device);

/* Runs a test once for each device, which it finds in `_i`. */
#define add_device_test(tests, test) tcase_add_loop_test(tests, test, 0, device_count())

#endif
