class Refiner:
    pass
