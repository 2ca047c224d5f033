//! A server with no tools, on a release of rmcp that exits if its first message is not `initialize`.

use rmcp::{transport::stdio, ServerHandler, ServiceExt};

struct Server;

impl ServerHandler for Server {}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    Server.serve(stdio()).await?.waiting().await?;
    Ok(())
}
