//! A network in CIDR form.

use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(try_from = "String")]
pub struct Network(IpNet);

impl Network {
    pub fn contains(&self, ip: IpAddr) -> bool {
        self.0.contains(&ip)
    }
}

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.parse::<IpNet>() {
            Ok(network) if network == network.trunc() => Ok(Self(network)),
            // It may have been meant as one host, and would allow far more.
            Ok(network) => {
                Err(format!("{text:?} has host bits set; write {} for the whole network", network.trunc()))
            }
            Err(_) => {
                Err(format!("{text:?} is no network; expected one such as \"10.0.0.0/8\" or \"10.0.0.5/32\""))
            }
        }
    }
}
