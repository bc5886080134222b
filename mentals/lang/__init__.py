"""From the text of a `.gen` file to a frozen `Program`. Pure: no file, clock or model."""
