"""What Titra is measured against. Most of these run in environments of their own."""
