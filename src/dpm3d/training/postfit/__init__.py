"""What is fitted once the SVM's weights are fixed."""
