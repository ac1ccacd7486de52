"""Everything needed to sample, and the discriminators."""

from zoo.networks.conv import ConvGenerator
from zoo.networks.denoising.generator import DenoisingGenerator, LatentDenoisingGenerator
from zoo.networks.generator import Generator
from zoo.networks.growing import GrowingGenerator
from zoo.networks.pyramid import PyramidGenerator
from zoo.networks.r3gan import R3Generator
from zoo.networks.reading import ClassifyingGenerator, CodedGenerator, EncodingGenerator
from zoo.networks.styles.stylegan2 import StyleGAN2Generator
from zoo.networks.styles.stylegan3 import StyleGAN3Generator
from zoo.networks.video import VideoGenerator

# A model file names its architecture in this closed table, never by an import path.
ARCHITECTURES: dict[str, type[Generator]] = {
    kind.architecture: kind
    for kind in (
        *(ConvGenerator, ClassifyingGenerator, CodedGenerator, EncodingGenerator, PyramidGenerator),
        *(StyleGAN2Generator, StyleGAN3Generator, R3Generator, GrowingGenerator),
        *(DenoisingGenerator, LatentDenoisingGenerator, VideoGenerator),
    )
}
