//! Runs on a host in the boot image: inspects it, writes its disk and cleans it.
