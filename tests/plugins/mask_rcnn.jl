# Usage: mask_rcnn.jl MODEL.pt PHOTO DETECTIONS.pt
using TorchFFI

load_plugin("torchvision")
photo = call_op("image::read_image", ARGS[2])
model = call_op("jit::load", ARGS[1])
losses, detections = call_op("jit::call", model, [[call_op("div", photo, 255)]])
call_op("io::save", detections[1], ARGS[3])
