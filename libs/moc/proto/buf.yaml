version: v2
lint:
  use:
    - STANDARD
  # The agent fixes the names of packages, services and methods, since they are on the wire.
  except:
    - PACKAGE_VERSION_SUFFIX
    - SERVICE_SUFFIX
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
    - RPC_REQUEST_RESPONSE_UNIQUE
    # It also gives the value zero a meaning.
    - ENUM_ZERO_VALUE_SUFFIX
