"""The sequence operators: KDA, and MoBA with the kernels that it runs on."""
