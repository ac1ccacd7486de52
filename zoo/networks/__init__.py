"""Everything needed to sample, and the discriminators."""

from zoo.networks.conv import ConvGenerator
from zoo.networks.generator import Generator
from zoo.networks.pyramid import PyramidGenerator
from zoo.networks.reading import ClassifyingGenerator, CodedGenerator, EncodingGenerator

# A model file names its architecture in this closed table, never by an import path.
ARCHITECTURES: dict[str, type[Generator]] = {
    kind.architecture: kind
    for kind in (ConvGenerator, ClassifyingGenerator, CodedGenerator, EncodingGenerator, PyramidGenerator)
}
