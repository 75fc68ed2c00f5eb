/* Named by the AArch64 flags in ../../.cargo/config.toml. */
