//! A real Prometheus.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{
    Address, Controller, Folder, Host, Process, SERVICE_PORT, http_get, output_of, tool, wait_until,
};

const PORT: u16 = 19190;
const OFTEN: &str = "250ms";
/// `Prometheus::PASSWORD`, by bcrypt at its lowest cost.
const PASSWORD_HASH: &str = "$2b$04$F.TdTMIIkpTMUBNts2k9IOeIjVHj51ObfmU5r31foWjd0QNQHLYja";

pub struct Prometheus {
    _process: Process,
    scheme: &'static str,
    address: Address,
    folder: Folder,
}

impl Prometheus {
    pub const USER: &str = "rollgate";
    pub const PASSWORD: &str = "open-sesame";

    /// Scrapes `service_healthy` from each host, and labels it with the name of its `host`.
    pub fn scraping(hosts: &[Host]) -> Result<Self> {
        Self::scraping_every(OFTEN, hosts)
    }

    pub fn scraping_every(interval: &str, hosts: &[Host]) -> Result<Self> {
        let target = |host: &Host| json!({"targets": [format!("{}:{SERVICE_PORT}", host.address())], "labels": {"host": host.name()}});
        Self::scraping_job("hosts", interval, hosts.iter().map(target).collect())
    }

    pub fn scraping_controller(controller: &Controller) -> Result<Self> {
        Self::scraping_job("rollgate", OFTEN, vec![json!({"targets": [controller.listens_on().to_string()]})])
    }

    fn scraping_job(name: &str, interval: &str, targets: Vec<Value>) -> Result<Self> {
        let config = json!({
            "global": {"scrape_interval": interval},
            "scrape_configs": [{"job_name": name, "static_configs": targets}],
        });
        Self::start("http", &config, &json!({}), Address::any()?, Folder::new("prometheus")?)
    }

    /// Has no data, and demands TLS, a client certificate and a password.
    pub fn guarded() -> Result<Self> {
        let (address, folder) = (Address::any()?, Folder::new("prometheus")?);
        let signed = format!("subjectAltName=IP:{} -CA ca.crt -CAkey ca.key", address.ip());
        for (name, extension) in
            [("ca", "basicConstraints=critical,CA:TRUE"), ("server", &signed), ("client", &signed)]
        {
            let arguments = format!(
                "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
                 -subj /CN={name} -keyout {name}.key -out {name}.crt -addext {extension}"
            );
            output_of(Command::new(tool("openssl")?).args(arguments.split(' ')).current_dir(folder.path()))?;
        }
        let web = json!({
            "tls_server_config": {
                "cert_file": "server.crt",
                "key_file": "server.key",
                "client_auth_type": "RequireAndVerifyClientCert",
                "client_ca_file": "ca.crt",
            },
            "basic_auth_users": {Self::USER: PASSWORD_HASH},
        });
        Self::start("https", &json!({}), &web, address, folder)
    }

    pub fn url(&self) -> String {
        format!("{}://{}", self.scheme, self.address.port(PORT))
    }

    /// `ca.crt`, `client.crt` or `client.key` of a guarded one.
    pub fn pem(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.folder.join(name))?)
    }

    /// The series that an instant query yields.
    pub fn query(&self, query: &str) -> Result<Vec<Value>> {
        let escaped: String = query.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let path = format!("/api/v1/query?query={escaped}");
        let (status, body) =
            http_get(self.address.port(PORT), &path).context("Prometheus does not answer")?;
        ensure!(status == 200, "{query}: {body}");
        Ok(serde_json::from_value(serde_json::from_str::<Value>(&body)?["data"]["result"].take())?)
    }

    /// Waits until a query that needs no escaping in a URL has this value.
    #[track_caller]
    pub fn wait_for(&self, query: &str, value: &str) {
        wait_until(&format!("{query} to be {value}"), || {
            http_get(self.address.port(PORT), &format!("/api/v1/query?query={query}"))
                .and_then(|(_, body)| serde_json::from_str::<Value>(&body).ok())
                .is_some_and(|reply| reply["data"]["result"][0]["value"][1] == value)
        });
    }

    fn start(
        scheme: &'static str,
        config: &Value,
        web: &Value,
        address: Address,
        folder: Folder,
    ) -> Result<Self> {
        folder.write("prometheus.yml", &config.to_string())?;
        folder.write("web.yml", &web.to_string())?;
        let mut command = Command::new(tool("prometheus")?);
        command.arg("--web.config.file=web.yml").arg(format!("--web.listen-address={}", address.port(PORT)));
        let process = Process::spawn(&folder, "prometheus", &command)?;
        process.wait_until_ready(|| {
            process.log().contains("Server is ready") && TcpStream::connect(address.port(PORT)).is_ok()
        })?;
        Ok(Self { _process: process, scheme, address, folder })
    }
}
