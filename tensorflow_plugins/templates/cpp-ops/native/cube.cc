// The op MyPluginCube, and its kernels for the CPU, in TensorFlow's C++ API.
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
#include "tensorflow/core/framework/shape_inference.h"

namespace {

namespace tf = tensorflow;

REGISTER_OP("MyPluginCube")
    .Input("x: T")
    .Output("y: T")
    .Attr("T: {float, double}")
    .SetShapeFn([](tf::shape_inference::InferenceContext* context) {
      context->set_output(0, context->input(0));
      return absl::OkStatus();
    });

template <typename T>
class CubeKernel : public tf::OpKernel {
 public:
  explicit CubeKernel(tf::OpKernelConstruction* context) : OpKernel(context) {}

  void Compute(tf::OpKernelContext* context) override {
    const tf::Tensor& x = context->input(0);
    tf::Tensor* y = nullptr;
    OP_REQUIRES_OK(context, context->allocate_output(0, x.shape(), &y));
    y->flat<T>() = x.flat<T>().cube();
  }
};

REGISTER_KERNEL_BUILDER(Name("MyPluginCube").Device(tf::DEVICE_CPU).TypeConstraint<float>("T"),
                        CubeKernel<float>);
REGISTER_KERNEL_BUILDER(Name("MyPluginCube").Device(tf::DEVICE_CPU).TypeConstraint<double>("T"),
                        CubeKernel<double>);

}  // namespace
