// Stands in for client/git/, which no simulated job reaches.
function unreached(): never {
  throw new Error('The simulation has no git.');
}

export { unreached as Git, unreached as checkFitness, unreached as headOf };
