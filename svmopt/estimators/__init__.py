"""scikit-learn's interface over `solve`. Import the estimators from `svmopt` itself."""
