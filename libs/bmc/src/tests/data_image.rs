use serde_json::json;

use super::assert_fails;
use super::fake::*;
use crate::ErrorKind::Refused;

const SECOND: &str = "/media/second";
const DATA: &str = "http://user:secret@images.invalid/data.iso?signature=1";

#[tokio::test]
async fn a_data_image_leaves_other_media_alone() {
    let bmc = Bmc::start().await;
    let system = bmc.system();
    system.insert_media("http://images.invalid/live.iso").await.unwrap();
    assert_fails(system.attach_data_image(DATA).await, Refused, "holds another image");

    bmc.edit("/media", collection(&[CD, SECOND]));
    bmc.edit(SECOND, cd_slot(SECOND));
    system.attach_data_image(DATA).await.unwrap();
    assert_eq!(bmc.document(SECOND)["Image"], DATA);
    // As a BMC may show it.
    bmc.edit(SECOND, json!({"Image": "//images.invalid/data.iso"}));
    system.attach_data_image(DATA).await.unwrap();
    system.detach_data_image("http://elsewhere.invalid/data.iso").await.unwrap();
    assert_eq!(bmc.document(SECOND)["Inserted"], true);
    for _ in 0..2 {
        system.detach_data_image(DATA).await.unwrap();
    }
    let writes = ["/media/second/insert", "/media/second/eject", EJECT];
    assert_eq!(writes.map(|path| bmc.calls("POST", path).len()), [1, 1, 0]);
}
