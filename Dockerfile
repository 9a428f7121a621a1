FROM node:22-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM node:22-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
COPY deploy/broker-health.mjs deploy/
RUN ln -s /app/dist/jobwire.cjs /usr/local/bin/jobwire
USER node
EXPOSE 1883
CMD ["jobwire", "--help"]
