-- Sending a prompt, attaching things to it, and taking it back while it waits.
local agents = require("baton.agents")
local chat = require("baton.chat")
local clipboard = require("baton.clipboard")
local input = require("baton.input")
local recall = require("baton.recall")
local rewind = require("baton.rewind")
local server = require("baton.server")
local session = require("baton.session")
local sessions = require("baton.sessions")
local state = require("baton.state")
local transcript = require("baton.transcript")
local windows = require("baton.windows")

local api = vim.api
local M = {}

local IMAGE_TYPES = { png = true, jpg = true, jpeg = true, gif = true, webp = true }

local SCREENS = {
	setUpModel = agents.set_up_model,
	chooseModel = agents.choose_model,
	chooseAgent = agents.choose,
	chooseMode = agents.choose_mode,
	chooseSession = sessions.pick,
	rewind = rewind.pick,
	recall = recall.search,
}

---Opens the list or dialog that a slash command or a button asks for.
---@param name string
---@param argument? string|table
function M.open_screen(name, argument)
	SCREENS[name](argument)
end

---@param text string
---@param attachments baton.Attachment[]
---@return table? result
---@return baton.Failure?
local function request(text, attachments)
	local id, failure = session.try_ensure()
	if not id then
		return nil, failure
	end
	local params = { session = id, text = text, attachments = {}, images = {}, rewords = {} }
	for _, attachment in ipairs(attachments) do
		if attachment.file then
			table.insert(params.attachments, attachment.file)
		elseif attachment.image then
			table.insert(params.images, attachment.image)
		else
			table.insert(params.rewords, attachment.rewords)
		end
	end
	transcript.scroll_to_end()
	return server.try("baton/session/prompt", params)
end

---@param result table What the server answered: a stored prompt's entry, or the result of a slash command.
local function follow(result)
	if result.screen then
		M.open_screen(result.screen, result.query)
	elseif result.status then
		session.show_result(result)
	end
end

---Sends the user's text. If the server does not take it, it goes back to the input.
---@param text string
function M.send(text)
	local attachments = input.detach()
	local result, failure = request(text, attachments)
	if not (result and result.entry) then -- A slash command has no use for them, so they wait for the next prompt.
		input.attach(attachments)
	end
	if not result then
		input.prepend(text)
		return chat.fail(failure)
	end
	follow(result)
end

---Sends a button's text, and leaves the input as it is.
---@param text string
function M.send_command(text)
	chat.open()
	local result, failure = request(text, {})
	follow(result or chat.fail(failure))
end

---@param given? baton.Prompt By default, the newest.
---@return baton.Prompt withdrawn
function M.withdraw(given)
	local waiting = state.session.waiting or {}
	local prompt = given or waiting[#waiting] or chat.fail("No message is waiting.", "info")
	return session.call("withdraw", { entry = prompt.entry })
end

---Moves a waiting prompt back to the input.
---@param given? baton.Prompt By default, the newest.
function M.edit(given)
	input.restore(M.withdraw(given))
	chat.start_typing()
end

---@param label string
---@param bytes string
local function attach_image(label, bytes)
	input.attach({ { label = label, image = vim.base64.encode(bytes) } })
end

---@param path string
local function attach_path(path)
	local name = vim.fs.basename(path)
	if not IMAGE_TYPES[vim.fn.fnamemodify(name, ":e"):lower()] then
		-- The server reads it from its buffer if it is open, so unsaved changes go along.
		input.attach({ { label = name, file = { path = path } } })
	elseif vim.fn.filereadable(path) == 1 then
		local file = assert(io.open(path, "rb"))
		attach_image(name, file:read("*a"))
		file:close()
	else
		chat.fail("Cannot read " .. path)
	end
end

---@param selection baton.Selection
function M.attach_selection(selection)
	local path = api.nvim_buf_get_name(0)
	path = path ~= "" and path or "untitled"
	local label = ("%s:%d-%d"):format(vim.fs.basename(path), selection.startLine, selection.endLine)
	input.attach({ { label = label, file = vim.tbl_extend("error", { path = path }, selection) } })
end

---@param name string A file. If it is empty, the buffer being edited is meant.
function M.attach_file(name)
	if name ~= "" then
		return attach_path(vim.fs.abspath(vim.fs.normalize(name)))
	end
	local buf = windows.edited_buffer()
	if api.nvim_buf_get_name(buf) ~= "" and vim.bo[buf].buftype == "" then
		attach_path(api.nvim_buf_get_name(buf))
	elseif vim.bo[buf].modified then
		local text = table.concat(api.nvim_buf_get_lines(buf, 0, -1, false), "\n")
		input.attach({ { label = "untitled", file = { path = "untitled", text = text } } })
	else
		chat.fail("Name a file, or select some lines.")
	end
end

function M.paste_image()
	local png, problem = clipboard.image()
	attach_image("pasted image", png or chat.fail(problem, "warning"))
	chat.open()
end

return M
