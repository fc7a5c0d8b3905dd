"""The front panel: an LED, a buzzer and a button. docs/power.md#the-panel explains them."""
