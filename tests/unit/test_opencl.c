/* What the OpenCL back end says when the device lets it down. */
#include "backend/opencl/opencl.h"
#include "backend/select.h"
#include "devices.h"
#include "suite.h"

static hm_cl *open_opencl(void)
{
    hm_cl_device device;
    hm_backend *backend = NULL;
    assert_ok(hm_find_opencl_device((hm_device_choice){HM_DEVICE_OPENCL, -1}, &device));
    assert_ok(hm_cl_open(&device, HM_KERNEL_TILED, &backend));
    return (hm_cl *)backend;
}

START_TEST(a_kernel_that_does_not_build_gives_the_call_the_name_and_the_log)
{
    hm_cl *cl = open_opencl();
    ck_assert_ptr_null(hm_cl_kernel(cl, "tree.cl", "none", "-DGROUP=undeclared_size"));
    ck_assert_int_eq(cl->base.status, HM_ERROR_DEVICE);
    assert_error_mentions("clBuildProgram failed with CL_BUILD_PROGRAM_FAILURE");
    assert_error_mentions("tree.cl:");
    assert_error_mentions("'undeclared_size'");
    hm_backend_close(&cl->base);
}
END_TEST

START_TEST(a_buffer_that_does_not_fit_gives_the_call_the_name_and_the_sizes)
{
    hm_cl *cl = open_opencl();
    hm_buffer buffer = hm_buffer_allocate(&cl->base, 5000000000000, "the weights");
    uint32_t events = 0;
    ck_assert_int_eq(hm_finish(&cl->base, &events), HM_ERROR_MEMORY);
    assert_error_mentions("no room for the weights: 5000000.0 MB, on a device with ");
    assert_error_mentions("clCreateBuffer failed with CL_INVALID_BUFFER_SIZE");
    hm_buffer_release(&cl->base, &buffer);
    hm_backend_close(&cl->base);
}
END_TEST

START_TEST(a_refused_launch_names_its_kernel)
{
    hm_cl *cl = open_opencl();
    cl_kernel kernel =
        hm_cl_kernel(cl, "tree.cl gather.cl units.cl", "check_weights", "-DGROUP=%u", cl->group);
    hm_cl_launch(cl, kernel, 1, cl->group, NULL, 0);
    ck_assert_int_eq(cl->base.status, HM_ERROR_DEVICE);
    assert_error_mentions("clEnqueueNDRangeKernel of check_weights");
    assert_error_mentions("CL_INVALID_KERNEL_ARGS");
    hm_backend_close(&cl->base);
}
END_TEST

void add_tests(TCase *tests)
{
    if (!has_opencl())
        return;
    tcase_add_test(tests, a_kernel_that_does_not_build_gives_the_call_the_name_and_the_log);
    tcase_add_test(tests, a_buffer_that_does_not_fit_gives_the_call_the_name_and_the_sizes);
    tcase_add_test(tests, a_refused_launch_names_its_kernel);
}
