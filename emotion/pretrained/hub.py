"""What every download from huggingface.co needs first."""

LONGEST_WAIT_S = 24 * 3600


def limit_hub_timeout() -> None:
    """Cap HF_HUB_ETAG_TIMEOUT. Behind a mirror it is often set to decades, which overflows the hub's HTTP client."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT_S)
