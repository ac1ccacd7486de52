"""What the denoising methods share: one network, one conditioning and one set of samplers."""
