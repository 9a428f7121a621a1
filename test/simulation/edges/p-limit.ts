// The real p-limit. A CommonJS bundle would take the whole module for its default export.
export default require('p-limit').default;
