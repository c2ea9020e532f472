"""`similarity`: CKA between all layers."""
