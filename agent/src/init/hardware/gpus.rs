//! GPUs and other accelerators. No driver is loaded for them, so their memory is not known.

use std::path::Path;

use rackwright_proto::hardware::v1::Gpu;

use crate::init::sysfs;

const DISPLAY_CLASS: &str = "0x03";
const ACCELERATOR_CLASS: &str = "0x12";
/// Whose display controllers only serve a console. First those in BMCs: ASPEED, Matrox, Huawei,
/// Silicon Motion and XGI. Then emulated ones: QEMU, Cirrus, QXL, virtio, VMware and Hyper-V.
const CONSOLE_VENDORS: [&str; 11] = [
    "0x1a03", "0x102b", "0x19e5", "0x126f", "0x18ca", "0x1234", "0x1013", "0x1b36", "0x1af4",
    "0x15ad", "0x1414",
];
/// ATI's ES1000, on the boards of older servers.
const CONSOLE_DEVICE: (&str, &str) = ("0x1002", "0x515e");

pub fn read(root: &Path) -> Vec<Gpu> {
    let bus = root.join("sys/bus/pci/devices");
    sysfs::names(&bus).unwrap_or_default().iter().filter_map(|name| gpu(&bus.join(name))).collect()
}

fn gpu(device: &Path) -> Option<Gpu> {
    let [class, vendor, model] =
        ["class", "vendor", "device"].map(|it| sysfs::text(device.join(it)));
    let is_console = CONSOLE_VENDORS.contains(&&*vendor) || (&*vendor, &*model) == CONSOLE_DEVICE;
    let is_gpu =
        class.starts_with(ACCELERATOR_CLASS) || (class.starts_with(DISPLAY_CLASS) && !is_console);
    let is_virtual_function = device.join("physfn").is_symlink();
    let pci_address = sysfs::base_name(device).into();
    (is_gpu && !is_virtual_function).then(|| Gpu { vendor, model, pci_address, ..Gpu::default() })
}
