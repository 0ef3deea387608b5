# Usage: mask_rcnn.R MODEL.pt PHOTO DETECTIONS.pt
library(torchffi)
paths <- commandArgs(trailingOnly = TRUE)

load_plugin("torchvision")
photo <- call_op("image::read_image", paths[2])
model <- call_op("jit::load", paths[1])
answer <- call_op("jit::call", model, list(list(photo$float() / 255)))
call_op("io::save", answer[[2]][[1]], paths[3])
