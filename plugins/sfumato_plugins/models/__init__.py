"""Built-in models."""

import sfumato


@sfumato.hookimpl
def sfumato_models() -> list[sfumato.Plugin]:
    return [
        sfumato.Plugin("mobilenet-v2", f"{__name__}.pretrained:MobileNetV2", "Pretrained, then fine-tuned."),
        sfumato.Plugin("compact", f"{__name__}.compact:Compact", "A small network on fuzzy edges."),
        sfumato.Plugin(
            "vgg16", f"{__name__}.pretrained:Vgg16", "Pretrained and fixed, with a new last layer."
        ),
        sfumato.Plugin("dinov2-small", f"{__name__}.pretrained:DinoV2", "Large and fixed; for few images."),
        sfumato.Plugin("edge-net", f"{__name__}.edge_net:EdgeNet", "A small U-Net that learns boundaries."),
        sfumato.Plugin("template", f"{__name__}.template:Template", "A segmenter with fuzzy layers."),
        sfumato.Plugin(
            "filter-net",
            f"{__name__}.filter_net:FilterNet",
            "The network of the filter search.",
            roles=("default model to search",),
        ),
        sfumato.Plugin("mobilenet-unet", f"{__name__}.unet:MobileNetUNet", "A pretrained segmenter."),
        sfumato.Plugin("compact-unet", f"{__name__}.unet:CompactUNet", "A segmenter with no download."),
        sfumato.Plugin("rules", f"{__name__}.rules:Rules", "A segmenter of a few readable rules."),
        sfumato.Plugin("cnn-i", f"{__name__}.cnn:CnnI", "Four narrow convolutions and two dense layers."),
        sfumato.Plugin("cnn-ii", f"{__name__}.cnn:CnnII", "Four wider convolutions and one dense layer."),
    ]
