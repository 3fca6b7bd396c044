//! Which proxy leads to a server, by the rules of Go's net/http. Hosts and probes never use one.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

use super::connection::variable;

/// `named` is a kubeconfig's `proxy-url`, to which nothing is an exception.
pub fn choose(named: Option<&str>, server: &Uri) -> Result<Option<Uri>, String> {
    let names = match server.scheme_str() {
        Some("https") => ["HTTPS_PROXY", "https_proxy"],
        _ => ["HTTP_PROXY", "http_proxy"],
    };
    let exceptions = variable(&["NO_PROXY", "no_proxy"]).unwrap_or_default();
    let (source, proxy) = match (named, variable(&names)) {
        (Some(proxy), _) => ("its proxy-url", proxy.to_owned()),
        (None, Some(proxy)) if !is_exempt(server, &exceptions) => (names[0], proxy),
        (None, _) => return Ok(None),
    };
    let url = if proxy.contains("://") { proxy.parse() } else { format!("http://{proxy}").parse() };
    let is_known = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    // It is not quoted, since it may hold a password.
    let url = url.ok().filter(is_known).ok_or_else(|| format!("{source} is no http, https or socks5 URL"))?;
    Ok(Some(url))
}

pub fn port_of(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(match url.scheme_str() {
        Some("https") => 443,
        Some("http") => 80,
        _ => 1080,
    })
}

fn is_exempt(server: &Uri, exceptions: &str) -> bool {
    let host = server.host().unwrap_or_default().to_lowercase();
    let (ip, port) = (address(&host), port_of(server).to_string());
    let covers = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return ip.is_some_and(|ip| network.contains(&ip));
        }
        let (name, its_port) = match entry.rsplit_once(':') {
            Some(both) if address(entry).is_none() => both,
            _ => (entry, &*port),
        };
        let domain = name.strip_prefix('*').filter(|rest| rest.starts_with('.')).unwrap_or(name);
        its_port == port
            && match ip {
                Some(ip) => address(name) == Some(ip),
                None if domain.starts_with('.') => host.ends_with(domain),
                None => host == domain || host.ends_with(&format!(".{domain}")),
            }
    };
    let exceptions = exceptions.to_lowercase();
    let mut entries = exceptions.split(',').map(str::trim).filter(|entry| !entry.is_empty());
    host == "localhost" || ip.is_some_and(|ip| ip.is_loopback()) || entries.any(|it| it == "*" || covers(it))
}

fn address(host: &str) -> Option<IpAddr> {
    let bare = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(host);
    bare.parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (server, exceptions, expected) in [
            ("localhost:6443", "", true),
            ("127.9.9.9", "", true),
            ("[::1]:6443", "", true),
            ("192.0.2.1", "", false),
            ("192.0.2.1", "example.com, 192.0.2.0/24,", true),
            ("192.0.2.1", "192.0.2.128/25,.2.1,192.0.2.*", false),
            ("192.0.2.1:6443", "192.0.2.1:6443", true),
            ("192.0.2.1:6443", "192.0.2.1:443", false),
            ("[2001:db8::1]:6443", "2001:db8::/32", true),
            ("[2001:db8::1]:6443", "2001:db8:0::1", true),
            ("[2001:db8::1]", "[2001:db8::1]:443", true),
            ("api.Example.com", "EXAMPLE.com", true),
            ("api.example.com", "*.example.com", true),
            ("example.com", "example.com:443", true),
            ("example.com", ".example.com,*.example.com,ample.com,*example.com,,", false),
            ("example.com", "<local>;x y, *", true),
        ] {
            let url = format!("https://{server}").parse().unwrap();
            assert_eq!(is_exempt(&url, exceptions), expected, "{server} with {exceptions:?}");
        }
    }
}
