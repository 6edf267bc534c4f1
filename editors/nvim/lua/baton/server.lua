-- Starts `baton serve` when it is first needed, talks to it, and starts it again if it dies.
local chat = require("baton.chat")
local config = require("baton.config")
local state = require("baton.state")
local task = require("baton.task")

local M = {}

---@alias baton.Send fun(method: string, params?: table): any, baton.Failure?
---@alias baton.Handler fun(params: table, context: lsp.HandlerContext): any

---@class baton.Listener The rest of the plugin, as this module sees it. Each handler runs as a task.
---@field requests table<string, baton.Handler>
---@field notifications table<string, baton.Handler>
---@field commands table<string, fun(command: lsp.Command)> What the code lenses run.
---@field on_start fun()
---@field on_connect fun(root: string, send: baton.Send) It runs before any other request reaches a new server.
---@field on_disconnect fun()

local CRASH_LOOP_MS = 30000 -- After a second crash within this time, the user has to restart it.
local STOP_MS = 3000

local listener ---@type baton.Listener
local client ---@type vim.lsp.Client?
local ready = false
local last_crash = -math.huge
local side_job_count = 0
local awaiting_start = {} ---@type function[]
local awaiting_stop = {} ---@type function[]
local awaiting_answer = {} ---@type table<integer, function> By request id.

---@param given baton.Listener
function M.listen(given)
	listener = given
end

---JSON's null arrives as vim.NIL, which counts as true.
local function without_nulls(value)
	if type(value) == "table" then
		return vim.tbl_map(without_nulls, value)
	elseif value ~= vim.NIL then
		return value
	end
end

---@return table<string, function>
local function handlers()
	local function call(handle, params, context)
		task.pause()
		return handle(without_nulls(params), context) or vim.NIL
	end
	local all = {}
	for method, handle in pairs(listener.requests) do
		-- Neovim already runs the handler of a request in a coroutine.
		all[method] = function(_, params, context)
			return call(handle, params, context)
		end
	end
	for method, handle in pairs(listener.notifications) do
		all[method] = function(_, params, context)
			task.run(call, handle, params, context)
		end
	end
	return all
end

---@param id integer A request's. Only its first answer counts.
---@param result any
---@param failure? baton.Failure
local function answer(id, result, failure)
	local resume = awaiting_answer[id]
	if resume then
		awaiting_answer[id] = nil
		resume(result, failure)
	end
end

---@type baton.Send
local function send(method, params)
	local sent, id
	sent, id = assert(client):request(
		method,
		next(params or {}) and params or vim.empty_dict(),
		function(failure, result)
			answer(assert(id), without_nulls(result), without_nulls(failure))
		end
	)
	if not (sent and id) then -- The server is stopping, which is reported when it has.
		return nil, {}
	end
	return task.wait(function(resume)
		awaiting_answer[id] = resume
	end)
end

-- Neovim never calls back a request that the server answers as cancelled, but it does announce its end.
vim.api.nvim_create_autocmd("LspRequest", {
	group = vim.api.nvim_create_augroup("baton.server", {}),
	callback = vim.schedule_wrap(function(event)
		if client and event.data.client_id == client.id and event.data.request.type == "complete" then
			answer(event.data.request_id, nil, { message = "Cancelled", level = "info" })
		end
	end),
})

---@param started vim.lsp.Client
local function on_init(started)
	listener.on_connect(started.root_dir, send)
	ready = client == started
	if ready then
		task.wake(awaiting_start)
	end
end

---@param cause string
---@param was_ready boolean
local function after_crash(cause, was_ready)
	local news = ("The Baton server stopped (%s)"):format(cause)
	local looping = not was_ready or vim.uv.now() - last_crash < CRASH_LOOP_MS
	last_crash = vim.uv.now()
	if looping then
		chat.say(news .. ". See :checkhealth baton, then run :Baton restart", "error")
	elseif M.connect() then
		chat.say(news .. " and was started again.", "warning")
	end
end

---@param code integer
---@param signal integer
local function on_exit(code, signal)
	task.pause()
	if vim.v.exiting ~= vim.NIL then
		return
	end
	local was_ready, unanswered = ready, awaiting_answer
	client, ready, awaiting_answer = nil, false, {}
	listener.on_disconnect()
	for _, resume in pairs(unanswered) do
		resume(nil, {})
	end
	task.wake(awaiting_start)
	if awaiting_stop[1] then
		task.wake(awaiting_stop)
	else
		after_crash(signal ~= 0 and "signal " .. signal or "exit code " .. code, was_ready)
	end
end

---@return vim.lsp.Client? client It may not be ready yet.
function M.start()
	if client then
		return client
	end
	local program, problem = config.program()
	if not program then
		chat.say(problem, "error")
		return nil
	end
	local options, mistakes = config.get()
	for _, mistake in ipairs(mistakes) do
		chat.say(mistake, "warning")
	end
	local id = vim.lsp.start({
		name = "baton",
		cmd = { program, "serve" },
		root_dir = vim.fn.getcwd(),
		init_options = { editor = true, terminal = true, settings = options.settings },
		handlers = handlers(),
		commands = listener.commands,
		on_init = function(started)
			task.run(on_init, started)
		end,
		on_exit = vim.schedule_wrap(function(code, signal)
			task.run(on_exit, code, signal)
		end),
	}, {
		attach = false,
		reuse_client = function()
			return false
		end,
	})
	client = id and vim.lsp.get_client_by_id(id)
	if client then
		listener.on_start()
	end
	return client
end

---Waits for the server, starting it if need be.
---@return boolean connected If not, the user has been told why.
function M.connect()
	if M.start() and not ready then
		task.wait_in(awaiting_start)
	end
	return client ~= nil
end

---@type baton.Send
function M.try(method, params)
	if not M.connect() then
		return nil, {}
	end
	return send(method, params)
end

---Like `try`, for work that is no part of the session on show and so can be stopped by itself.
---@type baton.Send
function M.try_side_job(method, params)
	side_job_count = side_job_count + 1
	local token = "baton-side-job-" .. side_job_count
	table.insert(state.side_jobs, token)
	local result, failure = M.try(method, vim.tbl_extend("error", params or {}, { workDoneToken = token }))
	table.remove(state.side_jobs, vim.fn.index(state.side_jobs, token) + 1)
	return result, failure
end

---A request whose failure is shown and ends the task.
---@param method string
---@param params? table
---@return any result
function M.call(method, params)
	local result, failure = M.try(method, params)
	if failure then
		chat.fail(failure)
	end
	return result
end

---Does nothing unless the server is running.
---@param method string
---@param params table
function M.notify(method, params)
	if client and ready then
		client:notify(method, params)
	end
end

function M.send_settings()
	M.notify("workspace/didChangeConfiguration", { settings = { baton = config.get().settings } })
end

function M.restart()
	if client then
		client:stop()
		vim.defer_fn(client.rpc.terminate, STOP_MS)
		task.wait_in(awaiting_stop)
	end
	if M.connect() then
		chat.say("The Baton server was restarted.")
	end
end

return M
