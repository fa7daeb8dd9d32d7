"""Examples for the SVM: latent positives, loss-augmented inference and hard negatives."""
