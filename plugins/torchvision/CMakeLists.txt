torchffi_plugin(torchvision plugin.c detection.c image.c orientation.c)
