"""Who a person is to ghconv."""
