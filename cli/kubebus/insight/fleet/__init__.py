"""What runs where. It reads only fields that Sveltos's own CRDs keep, whichever controller wrote them."""
