"""Where the pretrained weights come from. Each is one commit, so that no later upload changes a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sfumato


class Published(NamedTuple):
    repository: str
    revision: str

    def weights(self, folder: str | None, instead: str | None = None) -> Mapping[str, Any]:
        return sfumato.pretrained_weights(self.repository, folder, instead, self.revision)


MOBILENET_V2 = Published("timm/mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481")
DINOV2_SMALL = Published("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
VGG16 = Published("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
