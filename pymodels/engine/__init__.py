"""The toolchain, the build cache, the sampler and the log density: the only code that knows CmdStan."""
