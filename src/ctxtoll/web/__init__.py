"""What `ctxtoll serve` offers over HTTP. It receives and draws; storing and computing are left to others."""
