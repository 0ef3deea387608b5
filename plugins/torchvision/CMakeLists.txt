torchffi_plugin(torchvision plugin.c checks.c detection.c image.c orientation.c)
